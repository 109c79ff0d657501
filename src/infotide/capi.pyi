# This module is for cimport only: see capi.pxd.
