"""One module per command, with a function `command`. `seadaq.cli.app` lists them."""
