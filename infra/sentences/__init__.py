"""The second reader's classifier: model-written sentences, and the script that trains on them."""
