// Tests whether any of the stages up to `last` leaves a value undefined.
static bool uses_undef(const Function &f, int last) {
    for (int n = 0; n <= last; n++)
        if (calls(stage_of(f, n).values, "undef")) return true;
    return false;
}

// Defines a new Func that holds what `f` does before the given stage.
static Function copy_before(const Function &f, int stage, const char *suffix) {
    const Function made = define(f, suffix, f.args(), stage_of(f, 0).values);
    for (int n = 1; n < stage; n++) add_update(made, redirected(stage_of(f, n), f, made));
    return made;
}
