"""Text as people save it: find its header, then write a tidy copy or name the line at fault."""
