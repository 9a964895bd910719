import body
from redis import Redis
from rq import Queue, SimpleWorker, Worker

queue = Queue(connection=Redis.from_url(body.URL))


def enqueue(argument):
    queue.enqueue(body.work, argument, result_ttl=0)


def enqueue_many(arguments, _priority):
    queue.enqueue_many([Queue.prepare_data(body.work, [argument], result_ttl=0) for argument in arguments])


if __name__ == "__main__":
    # Started here rather than by `rq worker`, so that the job is imported before any fork.
    kind = Worker if body.FRESH_PROCESS else SimpleWorker
    kind([queue], connection=queue.connection).work(logging_level=body.LOG_LEVEL)
