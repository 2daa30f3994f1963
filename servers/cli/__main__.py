from servers.cli.main import main

main()
