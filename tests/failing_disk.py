"""A `sitecustomize` module under which fsync fails while the file `switch` exists."""

FAILING_SYNC = """
import os

def failing_on_request(sync):
    def call(descriptor):
        if os.path.exists({switch!r}):
            raise OSError(5, "Input/output error")
        sync(descriptor)
    return call

os.fsync = failing_on_request(os.fsync)
os.fdatasync = failing_on_request(os.fdatasync)
"""
