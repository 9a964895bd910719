-- Returns the key of every lease. Changes nothing.
-- uses: search

return all_leases()
