"""Encoding of the certificate's tree, in the bytes that docs/certificate-format.md specifies."""
