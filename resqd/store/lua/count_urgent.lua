-- Changes nothing.
-- args: key, kind (its type)
-- uses: order

return count_urgent(args.key, args.kind)
