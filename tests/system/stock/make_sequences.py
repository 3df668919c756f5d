"""Prints N relatives of one random protein, in FASTA, for kalign to align."""

import random
import sys

LETTERS = "ARNDCQEGHILKMFPSTWYV"
LENGTH = 300

chance = random.Random(5)
ancestor = chance.choices(LETTERS, k=LENGTH)
for number in range(int(sys.argv[1])):
    relative = list(ancestor)
    for place in chance.sample(range(LENGTH), LENGTH // 5):
        relative[place] = chance.choice(LETTERS)
    print(f">relative{number}\n{''.join(relative)}")
