"""site_folder.py PREFIX: prints where this Python looks for packages below the prefix, if it does,
and if that is not where `make install` puts ours anyway."""

import os
import site
import sys

prefix = os.path.abspath(os.path.expanduser(sys.argv[1]))
folders = [os.path.relpath(folder, prefix)
           for folder in [*site.getsitepackages(), site.getusersitepackages()]]
folders = [folder for folder in folders if folder.startswith(("lib/", "lib64/"))]
if folders and "lib/python3/dist-packages" not in folders:
    print(folders[0])
