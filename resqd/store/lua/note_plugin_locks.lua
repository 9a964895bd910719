-- Records that another Resque's uniqueness plugin is in use.
-- uses: write, plugin_locks

carry_on_when_full()
note_plugin_locks()
