"""The index on disk. docs/index-format.md describes the folder."""
