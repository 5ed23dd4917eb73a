"""The index on disk. docs/reference/index-format.md describes the folder."""
