"""The flow from sources to images, descriptors and a published generation."""
