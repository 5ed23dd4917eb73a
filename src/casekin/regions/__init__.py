"""Parts of images: finding similar regions, and learning from outlines where to look."""
