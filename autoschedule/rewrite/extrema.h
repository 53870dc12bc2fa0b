// Marks the term of a scatter of minima, maxima or float64 sums, whose atomics the pass in
// true_extrema.h then makes true ones. Without that pass updates would be lost, so the mark is a
// call that nothing defines.
static bool extrema(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, false);
    if (elements.size() != 1 || elements[0].term.type().bits() < 32) return false;
    const Expr term = elements[0].term;
    const Op op = elements[0].op;
    if (op != Op::Min && op != Op::Max && (op != Op::Add || term.type() != ::Halide::Float(64))) return false;
    const Expr marked = Call::make(term.type(), "compile_the_pipeline_that_was_scheduled", {term}, Call::PureExtern);
    stage.values = {combine(op, Call::make(f, stage.args), marked)};
    set_stage(f, job.stage, stage);
    return true;
}
