import json
import sys

from celery import Celery, chain, chord
from celery.contrib.testing.worker import start_worker

url = f"redis://127.0.0.1:{sys.argv[1]}"
app = Celery(broker=f"{url}/0", backend=f"{url}/1")


@app.task
def add(first, second):
    return first + second


@app.task
def total(numbers):
    return sum(numbers)


@app.task
def divide(first, second):
    return first / second


@app.task(bind=True)
def succeed_on_third_try(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0)
    return task.request.retries


with start_worker(app, perform_ping_check=False, loglevel="CRITICAL"):
    outcome = {
        "chain": chain(add.s(1, 2), add.s(3), add.s(4))().get(timeout=60),
        "chord": chord(add.s(n, n) for n in range(10))(total.s()).get(timeout=60),
        "retried": succeed_on_third_try.delay().get(timeout=60),
        "failure": type(divide.delay(1, 0).get(timeout=60, propagate=False)).__name__,
    }
print(json.dumps(outcome), file=sys.__stdout__, flush=True)
