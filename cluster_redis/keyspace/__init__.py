"""The databases: keys, their deadlines, and the journal of what happens to them."""
