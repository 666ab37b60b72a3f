"""The built-in list of stop words. Negations are left in, since they often decide a class."""

_ENGLISH = """
    a an the this that these those each every some any all both such other same own
    i me my we us our you your he him his she her it its they them their who whom whose which what
    am is are was were be been being do does did have has had will would shall should can could
    may might must of in on at to for from by with about as into onto over under between through
    during before after above below up down out off and or but if because while so than then when
    where why how here there again also just too very s t d ll m re ve
"""
ENGLISH = frozenset(_ENGLISH.split())
