"""The bytes that Resque clients exchange: payloads, priorities, Active Job and failure records."""
