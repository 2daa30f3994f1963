"""What runs commands: clients, admission, the executor, blocking and the reply gate."""
