import body
from celery import Celery

app = Celery(broker=body.URL)
app.conf.update(task_ignore_result=True, worker_prefetch_multiplier=64, worker_enable_remote_control=False)
work = app.task(body.work)
enqueue = work.delay


def enqueue_many(arguments, _priority):
    with app.producer_or_acquire() as producer:
        for argument in arguments:
            work.apply_async([argument], producer=producer)
