INSTALLED += $(call into,include,libproducer/fortran/corering.f90)
