"""`buggy predict`: where bugs are likely to hide."""
