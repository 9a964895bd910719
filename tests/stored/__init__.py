"""What each release stored, in Redis and in its state folder, and the program that captured it."""
