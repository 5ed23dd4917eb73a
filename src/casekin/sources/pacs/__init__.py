"""A PACS, through DICOMweb. Only `address` may be imported without the `pacs` extra."""
