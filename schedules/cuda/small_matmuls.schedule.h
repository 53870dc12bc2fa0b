#ifndef small_matmuls_SCHEDULE_H
#define small_matmuls_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_small_matmuls(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func;
    using ::Halide::MemoryType;
    using ::Halide::RVar;
    using ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr;
    using ::Halide::OutputImageParam;
    using ::Halide::Partition;

    // Made by autoschedule for h100 (cuda). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs) {
        Func product = funcs[2];
        Func matmuls = funcs[3];

        Var x = matmuls.args()[0];
        Var y = matmuls.args()[1];
        Var i = matmuls.args()[2];
        RVar rx = product.rvars(0)[0];
        Var xo{"xo$gpu"}, xu{"xu$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yu{"yu$gpu"}, yi{"yi$gpu"};
        Var io{"io$gpu"}, ii{"ii$gpu"};
        RVar rxo{"rxo$gpu"}, rxu{"rxu$gpu"};

        // Kernel 1: matmuls, 12x2x4 threads, 8 points each
        matmuls
            .split(x, xo, xu, 2, TailStrategy::ShiftInwards)
            .split(xo, xo, xi, 12, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(yo, yo, yi, 2, TailStrategy::GuardWithIf)
            .split(i, io, ii, 4, TailStrategy::GuardWithIf)
            .reorder(xu, yu, xi, yi, ii, yo, io, xo)
            .unroll(xu)
            .unroll(yu)
            .gpu_blocks(yo, io, xo)
            .gpu_threads(xi, yi, ii)
            .never_partition_all();
        product
            .compute_at(matmuls, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        product.update(0)
            .split(rx, rxo, rxu, 11, TailStrategy::GuardWithIf)
            .reorder(x, y, i, rxu, rxo)
            .unroll(rxu)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 4, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 4284614268u;
    std::map<size_t, int> scheduled_by_hand = {};
    namespace internal = ::Halide::Internal;
    _halide_user_assert(target.has_gpu_feature())
        << __func__ << " is a GPU schedule: add cuda, metal or opencl to the target.\n";
    std::vector<internal::Function> outputs;
    for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
    const auto functions = internal::build_environment(outputs);
    std::vector<Func> in_order;
    std::map<std::string, size_t> positions, loops;
    std::string outline;
    const auto add_loop = [&](const std::string &name) {
        outline += " " + std::to_string(loops.emplace(name, loops.size()).first->second);
    };
    for (const std::string &name : internal::topological_order(outputs, functions)) {
        const internal::Function &f = functions.at(name);
        bool placed = !f.schedule().compute_level().var_name().empty();
        for (const auto &output : outputs) placed = placed && !f.same_as(output);
        bool touched = !f.has_extern_definition() && f.definition().schedule().touched();
        for (const auto &update : f.updates()) touched = touched || update.schedule().touched();
        _halide_user_assert((touched ? 2 : int(placed)) == scheduled_by_hand[in_order.size()])
            << __func__ << ": " << name << " is already scheduled, or its hand schedule has "
            << "changed. Apply this schedule in place of the pipeline's own, or make it again.\n";
        for (char c : name) if ((c | 32) >= 'a' && (c | 32) <= 'z') outline += c;
        for (const auto &type : f.output_types())
            outline += " " + std::to_string(int(type.code())) + "." + std::to_string(type.bits());
        outline += ";";
        for (const std::string &arg : f.args()) add_loop(arg);
        for (const auto &update : f.updates()) {
            outline += ";";
            for (const auto &rvar : update.schedule().rvars()) add_loop(rvar.var);
        }
        std::set<size_t> reads;
        for (const auto &call : internal::find_direct_calls(f))
            if (call.first != name && !f.has_extern_definition()) reads.insert(positions[call.first]);
        for (size_t read : reads) outline += "<" + std::to_string(read);
        positions[name] = in_order.size();
        in_order.emplace_back(f);
    }
    uint32_t found = 2166136261u;
    for (char c : outline) found = (found ^ uint32_t(c)) * 16777619u;
    _halide_user_assert(found == fingerprint)
        << __func__ << " is stale: the pipeline's structure has changed. Make the schedule again, "
        << "or mend it by hand and set its fingerprint to " << found << ".\n";
    schedule(in_order);
    pipeline.invalidate_cache();
}

#endif  // small_matmuls_SCHEDULE_H
