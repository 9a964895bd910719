-- Changes nothing.
-- uses: full

return is_full()
