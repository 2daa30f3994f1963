import json
import sys

from redis import Redis
from rq import Queue, Retry, Worker

connection = Redis("127.0.0.1", int(sys.argv[1]))
queue = Queue(connection=connection)
first = queue.enqueue("math.factorial", 5)
second = queue.enqueue("math.sqrt", 144, depends_on=first)
queue.enqueue("math.sqrt", -1, retry=Retry(max=1))

Worker([queue], connection=connection).work(burst=True, logging_level="CRITICAL")

outcome = {
    "results": [first.return_value(), second.return_value()],
    "failed": queue.failed_job_registry.count,
    "finished": queue.finished_job_registry.count,
    "left": len(queue),
}
print(json.dumps(outcome))
