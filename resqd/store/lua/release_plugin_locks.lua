-- args: names (of keys, without the namespace)
-- uses: plugin_locks

release_plugin_locks(args.names)
