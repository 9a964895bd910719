-- Changes nothing, but fails on a replica and for a user who may not run scripts on resqd's keys.
-- uses: clock, write

now()
carry_on_when_full()
