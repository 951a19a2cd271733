from olaf.cli import main

main()
