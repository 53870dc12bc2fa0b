// Makes a gather of a scatter. Each cell goes through every step in order, and takes those that
// fall in it, so no value changes by even a rounding.
static bool cells(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (!stays_in_its_cell(f, stage) || calls(stage.values, "unsafe_promise_clamped") || uses_undef(f, job.stage))
        return false;
    const Function table = copy_before(f, job.stage, "cells");
    const Exprs at = vars(f.args()), running = read(table, at), keys = as_func(f, stage, "key", stage.args);
    Expr is_hit;
    for (size_t d = 0; d < at.size(); d++) {
        if (is_var(stage.args[d], f.args()[d])) continue;
        is_hit = is_hit.defined() ? is_hit && keys[d] == at[d] : keys[d] == at[d];
    }
    for (size_t i = 0; i < running.size(); i++) {
        stage.values[i] = transform(stage.values[i], [&](const Expr &e) {
            return read_of(f, e) ? running[read_of(f, e)->value_index] : Expr();
        });
        if (is_hit.defined()) stage.values[i] = step_if(is_hit, stage.values[i], running[i]);
    }
    stage.args = at;
    add_update(table, stage);
    set_start(f, job.stage, running);
    return true;
}
