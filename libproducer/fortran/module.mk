.PHONY: install-fortran
install: install-fortran
install-fortran:
	install -D -m 644 -t '$(DESTINATION)/include' libproducer/fortran/corering.f90
