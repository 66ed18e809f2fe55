"""What each verb does with its composed settings. The API and the command line both call these."""
