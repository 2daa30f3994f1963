"""What protocol logic may know of the outside world; `runtime` and `sim` each implement it."""
