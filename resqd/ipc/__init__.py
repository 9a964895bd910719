"""What passes between the supervisor, its children and the commands: messages, signals and shared memory."""

import signal

# High, so that a job which closes descriptors and opens others does not get these numbers.
CHANNEL_FD, LOG_FD, SPEC_FD, WAKE_READ_FD, WAKE_WRITE_FD, ACTIVE_QUEUES_FD = RESERVED_FDS = range(200, 206)

# Real-time signals, which jobs are unlikely to use.
INTERRUPT = signal.SIGRTMIN + 7  # A job is past its deadline, or cancelled.
DUMP_STACKS = signal.SIGRTMIN + 8
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
CONTROL_SIGNALS = (*STOP_SIGNALS, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT)
