"""Image files: headers, decoding, encoding and drawing."""
