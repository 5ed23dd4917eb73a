"""DICOM: pydicom parses the header, and imagecodecs decodes the pixels."""
