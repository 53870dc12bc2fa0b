// Lets Python change definitions, which Halide's bindings cannot, by posing as an autoscheduler.

#include "rewriter.h"

namespace {

void rewrite(const Halide::Pipeline &pipeline, const Halide::Target &,
             const Halide::AutoschedulerParams &options, Halide::AutoSchedulerResults *results) {
    results->schedule_source = rewriting::rewrite(pipeline, options.extra.at("steps"));
}

void raise_registers(const Halide::Pipeline &pipeline, const Halide::Target &target,
                     const Halide::AutoschedulerParams &sizes, Halide::AutoSchedulerResults *) {
    rewriting::raise_registers(pipeline, target, sizes.extra);
}

// The outputs are a pipeline's, then its copy's, and last a Func whose value is the condition.
void graft(const Halide::Pipeline &both, const Halide::Target &, const Halide::AutoschedulerParams &,
           Halide::AutoSchedulerResults *) {
    const auto all = both.outputs();
    const auto middle = all.begin() + all.size() / 2;
    rewriting::Grafter::graft({all.begin(), middle}, {middle, all.end() - 1}, all.back().value());
}

void merge_exits(const Halide::Pipeline &pipeline, const Halide::Target &,
                 const Halide::AutoschedulerParams &, Halide::AutoSchedulerResults *) {
    Halide::Pipeline(pipeline).add_custom_lowering_pass(new rewriting::FewerExits);
}

void mend_shaders(const Halide::Pipeline &pipeline, const Halide::Target &,
                  const Halide::AutoschedulerParams &, Halide::AutoSchedulerResults *) {
    rewriting::ShaderMends::add_to(pipeline);
}

const bool registered = (Halide::Pipeline::add_autoscheduler("AutoscheduleRewrite", rewrite),
                         Halide::Pipeline::add_autoscheduler("AutoscheduleRegisters", raise_registers),
                         Halide::Pipeline::add_autoscheduler("AutoscheduleGraft", graft),
                         Halide::Pipeline::add_autoscheduler("AutoscheduleExits", merge_exits),
                         Halide::Pipeline::add_autoscheduler("AutoscheduleShaders", mend_shaders),
                         true);

}  // namespace
