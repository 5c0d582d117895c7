"""The English that an edit needs: what a word is doing in its sentence, and how to spell around it."""
