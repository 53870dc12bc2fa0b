// Lets Python change definitions, which Halide's bindings cannot, by posing as an autoscheduler.

#include "rewriter.h"

namespace {

void rewrite(const Halide::Pipeline &pipeline, const Halide::Target &,
             const Halide::AutoschedulerParams &options, Halide::AutoSchedulerResults *results) {
    results->schedule_source = rewriting::rewrite(pipeline, options.extra.at("steps"));
}

void raise_registers(const Halide::Pipeline &pipeline, const Halide::Target &target,
                     const Halide::AutoschedulerParams &, Halide::AutoSchedulerResults *) {
    rewriting::raise_registers(pipeline, target);
}

const bool registered = (Halide::Pipeline::add_autoscheduler("AutoscheduleRewrite", rewrite),
                         Halide::Pipeline::add_autoscheduler("AutoscheduleRegisters", raise_registers),
                         true);

}  // namespace
