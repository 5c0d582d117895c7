"""Write an input without its cues, and put the real names and addresses back into an answer."""
