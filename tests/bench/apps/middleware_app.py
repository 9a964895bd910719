import resqd


@resqd.middleware
def pass_on(job, call_next):
    return call_next()
