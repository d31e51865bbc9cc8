from rlharness.cli import main

main(prog_name="rlharness")
