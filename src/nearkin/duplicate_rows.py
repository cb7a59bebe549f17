Duplicates = duplicates = None
