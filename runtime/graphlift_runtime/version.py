"""The release number, shared by both packages."""

VERSION = "0.1.0"
