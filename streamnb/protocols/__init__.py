"""Mail protocols and verdict headers, as bytes in and bytes out. Nothing here does I/O."""
