// Made by autoschedule for apple-m1 (metal). Edit it freely.
// Chosen by the cost model.

#ifndef equalize_SCHEDULE_H
#define equalize_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_equalize(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func, ::Halide::MemoryType, ::Halide::RVar, ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr, ::Halide::OutputImageParam, ::Halide::Partition;

    const auto schedule = [](const std::vector<Func> &funcs, auto find_image) {
        Func luma = funcs[1];
        Func histogram = funcs[2];
        Func cdf = funcs[3];
        Func lift = funcs[4];
        Func equalized = funcs[5];

        RVar pixel_x = histogram.rvars(0)[0];
        RVar pixel_y = histogram.rvars(0)[1];
        Var x = luma.args()[0];
        Var y = luma.args()[1];
        Var level = histogram.args()[0];
        RVar step_x = cdf.rvars(0)[0];
        Var c = equalized.args()[2];
        Var part{"part$gpu"}, part_2{"part_2$gpu"}, xo{"xo$gpu"}, xu{"xu$gpu"}, xi{"xi$gpu"};
        Var yo{"yo$gpu"}, yu{"yu$gpu"}, yi{"yi$gpu"}, y_launch{"y_launch$gpu"};
        Var y_stride{"y_stride$gpu"}, part_o{"part_o$gpu"}, part_i{"part_i$gpu"};
        Var level_o{"level_o$gpu"}, level_i{"level_i$gpu"}, level_u{"level_u$gpu"};
        Var part_u{"part_u$gpu"}, block{"block$gpu"}, part_2_o{"part_2_o$gpu"};
        Var part_2_i{"part_2_i$gpu"}, thread{"thread$gpu"}, round{"round$gpu"}, xs{"xs$gpu"};
        Var co{"co$gpu"}, cu{"cu$gpu"}, tile{"tile$gpu"};
        RVar pixel_x_step{"pixel_x_step$gpu"}, pixel_x_part{"pixel_x_part$gpu"};
        RVar pixel_y_step{"pixel_y_step$gpu"}, pixel_y_part{"pixel_y_part$gpu"};
        RVar pixel_x_step2{"pixel_x_step2$gpu"}, pixel_x_part2{"pixel_x_part2$gpu"};
        RVar step_x_o{"step_x_o$gpu"}, step_x_u{"step_x_u$gpu"};

        OutputImageParam image = find_image("image");
        OutputImageParam equalized_buffer = equalized.output_buffers()[0];

        // Funcs that the kernels below add
        histogram.update(0)
            .split(pixel_x, pixel_x_step, pixel_x_part, 128, TailStrategy::GuardWithIf)
            .split(pixel_y, pixel_y_step, pixel_y_part, 16, TailStrategy::GuardWithIf);
        Func histogram_partial = histogram.update(0)
            .rfactor({{pixel_x_part, part}, {pixel_y_part, part_2}});
        histogram.update(0)
            .split(pixel_x_part, pixel_x_step2, pixel_x_part2, 32, TailStrategy::GuardWithIf);
        Func histogram_partial2 = histogram.update(0).rfactor(pixel_x_part2, part);
        Func histogram_partial_in = histogram_partial.in();
        Func histogram_partial2_in = histogram_partial2.in();

        // Kernel 1: luma, 32x4 threads, 16 points each
        luma.compute_root();
        Expr luma_fast_path =
            equalized_buffer.dim(0).extent() >= 4 &&
            equalized_buffer.dim(1).extent() >= 4;
        luma.specialize(luma_fast_path)
            .split(x, xo, xu, 4, TailStrategy::ShiftInwards)
            .split(xo, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(yo, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 164, TailStrategy::GuardWithIf)
            .reorder(xu, yu, xi, yi, xo, yo, y_launch)
            .unroll(xu)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        luma
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(yo, y_stride, yo, 656, TailStrategy::GuardWithIf)
            .reorder(xi, yi, y_stride, xo, yo)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 2: histogram_partial, 32x4 threads, 4 points each
        histogram_partial
            .compute_root()
            .reorder_storage(part, level, part_2)
            .split(part, part_o, part_i, 32, TailStrategy::GuardWithIf)
            .split(level, level_o, level_i, 16, TailStrategy::GuardWithIf)
            .split(level_i, level_i, level_u, 4, TailStrategy::GuardWithIf)
            .reorder(level_u, part_i, level_i, part_o, level_o, part_2)
            .unroll(level_u)
            .gpu_blocks(part_o, level_o, part_2)
            .gpu_threads(part_i, level_i)
            .never_partition_all();

        // Kernel 3: histogram_partial.update(0), 4 threads, 4 points each
        histogram_partial.update(0)
            .rename(part, part)
            .rename(part_2, part_2)
            .split(part, part_o, part_i, 16, TailStrategy::GuardWithIf)
            .split(part_i, part_i, part_u, 4, TailStrategy::GuardWithIf)
            .fuse(part_o, part_2, block)
            .reorder(part_u, pixel_x_step, pixel_y_step, part_i, block)
            .unroll(part_u)
            .gpu_blocks(block)
            .gpu_threads(part_i)
            .never_partition_all()
            .partition(pixel_x_step, Partition::Auto);

        // Kernel 4: cdf, 256 threads, 8,320 shared bytes
        cdf.compute_root();
        Expr cdf_fast_path =
            image.dim(0).extent() >= 128 &&
            image.dim(1).extent() >= 16;
        cdf.specialize(cdf_fast_path)
            .split(level, level_o, level_i, 1, TailStrategy::GuardWithIf)
            .reorder(level_i, level_o)
            .gpu_blocks(level_o)
            .gpu_threads(level_i)
            .never_partition_all();
        cdf
            .split(level, level_o, level_i, 1, TailStrategy::GuardWithIf)
            .reorder(level_i, level_o)
            .gpu_blocks(level_o)
            .gpu_threads(level_i)
            .never_partition_all();
        histogram.compute_at(cdf, level_i).store_in(MemoryType::Stack);
        histogram.update(0).unroll(pixel_x_part2);
        histogram_partial2_in
            .compute_at(cdf, level_o)
            .split(part, part_o, part_i, 32, TailStrategy::GuardWithIf)
            .reorder(part_i, level, part_o)
            .gpu_threads(part_i)
            .never_partition_all();
        histogram_partial2.compute_at(histogram_partial2_in, part_i).store_in(MemoryType::Stack);
        histogram_partial2.update(0).unroll(pixel_x_step2);
        histogram_partial_in
            .compute_at(cdf, level_o)
            .reorder_storage(part, level, part_2)
            .split(part, part_o, part_i, 128, TailStrategy::GuardWithIf)
            .split(part_2, part_2_o, part_2_i, 16, TailStrategy::GuardWithIf)
            .fuse(part_i, part_2_i, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, part_o, level, part_2_o)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();

        // Kernel 5: cdf.update(0), 1 threads
        cdf.update(0)
            .split(step_x, step_x_o, step_x_u, 16, TailStrategy::GuardWithIf)
            .unroll(step_x_u)
            .gpu_single_thread();

        // Kernel 6: equalized, 32 threads, 24 points each, 1,024 shared bytes
        Expr equalized_fast_path =
            equalized_buffer.dim(0).extent() >= 256 &&
            equalized_buffer.dim(1).extent() <= 65535 &&
            equalized_buffer.dim(2).extent() == 3 &&
            equalized_buffer.dim(2).min() == 0;
        equalized.specialize(equalized_fast_path)
            .split(x, xo, xi, 256, TailStrategy::ShiftInwards)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .reorder(xu, cu, xs, xi, xo, y, co)
            .unroll(xu)
            .unroll(cu)
            .unroll(xs)
            .gpu_blocks(xo, y, co)
            .gpu_threads(xi)
            .never_partition_all()
            .rename(xo, tile);
        Expr equalized_fast_path_2 =
            equalized_buffer.dim(1).extent() <= 65535 &&
            equalized_buffer.dim(2).extent() <= 65535;
        equalized.specialize(equalized_fast_path_2)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .reorder(cu, xs, xi, xo, y, co)
            .gpu_blocks(xo, y, co)
            .gpu_threads(xi)
            .never_partition_all()
            .rename(xo, tile);
        equalized
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .reorder(cu, xs, xi, y, co, xo)
            .gpu_blocks(xo)
            .gpu_threads(xi)
            .never_partition_all()
            .rename(y, tile);
        lift
            .compute_at(equalized, tile)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(xi, round, xi, 32, TailStrategy::GuardWithIf)
            .reorder(round, xi, xo, y)
            .unroll(round)
            .gpu_threads(xi)
            .never_partition_all();
    };

    // ---------------------------------------------------------------------------------------------
    // The schedule ends here, and the rest needs no editing. It stops the build if the algorithm
    // has changed in a way that could make the schedule unsafe, and otherwise calls `schedule`.
    // ---------------------------------------------------------------------------------------------
    const uint32_t fingerprint = 1759763133u;
    const std::vector<uint16_t> short_fingerprints = {
        59289, 22880, 54377, 29911, 24574, 11176};
    std::map<size_t, int> scheduled_by_hand = {}, values_relied_on = {{2, 1}};
    namespace internal = ::Halide::Internal;
    _halide_user_assert(target.has_gpu_feature())
        << __func__ << " is a GPU schedule: add cuda, metal or opencl to the target.\n";
    const std::set<::Halide::DeviceAPI> unsafe = {
        ::Halide::DeviceAPI::Vulkan, ::Halide::DeviceAPI::D3D12Compute,
        ::Halide::DeviceAPI::WebGPU};
    _halide_user_assert(!unsafe.count(get_default_device_api_for_target(target)))
        << __func__ << " cannot serve " << target.to_string() << ": "
        << "this schedule was made for Metal, and is not safe for Vulkan, Direct3D 12 or WebGPU; "
        << "make one for the back end that will run it.\n";
    // This describes a Func by its types, loops, bounds and indices. It leaves out estimates, and
    // values unless the schedule relies on them, so those may change.
    struct Describer : internal::IRGraphVisitor {
        struct Term { uint32_t index, value; bool is_data, is_own; };
        std::map<std::string, size_t> positions, loops, unnamed;
        std::map<std::string, Term> terms;
        std::vector<Term> done;
        std::set<uint32_t> accesses, reads;
        int level = 0;
        static std::string word(int64_t number) { return std::to_string(number) + " "; }
        static std::string name_of(::Halide::Type t) {
            return std::to_string(int(t.code())) + "." + std::to_string(t.bits());
        }
        static uint32_t crc(const std::string &text) {
            uint32_t sum = ~0u;
            for (unsigned char c : text)
                for (int bit = 0; bit < 8; bit++, c >>= 1)
                    sum = (sum >> 1) ^ ((sum ^ c) & 1 ? 0xEDB88320 : 0);
            return ~sum;
        }
        static bool is_counted(char c) { return c == 'b' || c == 'f' || c == 'p'; }
        static bool is_unnamed(const std::string &s) {
            return s.size() > 1 && is_counted(s[0]) && s.find_first_not_of("0123456789", 1) == s.npos;
        }
        std::string owner(const ::Halide::Parameter &p, const ::Halide::Buffer<> &embedded = {}) {
            const std::string name = p.defined() ? p.name() : embedded.name();
            std::string text = name.substr(0, name.find_first_of("$."));
            if (is_unnamed(text))
                text = std::to_string(unnamed.emplace(name, unnamed.size()).first->second);
            for (int d = 0, dense = 1; !p.defined() && d < embedded.dimensions(); dense *= embedded.extent(d++))
                for (int n : {embedded.min(d), embedded.extent(d), dense})
                    text += " " + std::to_string(n);
            if (!p.defined()) return text;
            std::vector<Expr> limits;
            if (!p.is_buffer()) limits = {p.min_value(), p.max_value()};
            for (int d = 0; p.is_buffer() && d < p.dimensions(); d++)
                for (Expr e : {p.min_constraint(d), p.extent_constraint(d), p.stride_constraint(d)})
                    limits.push_back(e);
            std::ostringstream printed;
            for (const Expr &e : limits) e.defined() ? printed << " " << e : printed << " ";
            bool in_counter = false;
            for (char c : printed.str()) {
                if (in_counter && c >= '0' && c <= '9') continue;
                in_counter = c == '$' || is_counted(c);
                if (c != '$') text += c;
            }
            return text + " " + std::to_string(p.is_buffer() ? p.host_alignment() : 0);
        }
        using internal::IRGraphVisitor::include;
        void include(const Expr &e) override { done.push_back(term(e)); }
        Term term(const Expr &e) {
            using Kind = internal::IRNodeType;
            if (const auto *let = e.as<internal::Let>()) {
                const Term value = term(let->value);
                terms[let->name] = value;
                return term(let->body);
            }
            std::vector<Term> operands;
            done.swap(operands);
            if (e.defined()) e.accept(this);
            done.swap(operands);
            std::string label;
            int64_t number = internal::as_const_int(e).value_or(internal::as_const_uint(e).value_or(0));
            Term found{0, 0, false, false};
            if (const auto *real = e.as<internal::FloatImm>()) {
                number = real->value == 0 ? 0 : internal::reinterpret_bits<int64_t>(real->value);
            } else if (e.as<internal::Cast>()) {
                label = name_of(e.type());
                if (e.type().bits() == 64 || (e.type().is_float() && e.type().bits() == 16))
                    accesses.insert(crc(label + " "));
            } else if (const auto *v = e.as<internal::Variable>()) {
                if (v->param.defined() || v->image.defined()) {
                    const std::string name = v->param.defined() ? v->param.name() : v->image.name();
                    label = owner(v->param, v->image) + v->name.substr(name.size());
                } else if (terms.count(v->name)) {
                    return terms[v->name];
                }
            } else if (const auto *call = e.as<internal::Call>()) {
                label = call->name;
                found.is_data = call->call_type == internal::Call::Halide;
                if (found.is_data) {
                    const size_t position = positions.at(label);
                    reads.insert(uint32_t(position));
                    found.is_own = position + 1 == positions.size();
                    label = std::to_string(position) + "." + std::to_string(call->value_index);
                } else if (call->call_type == internal::Call::Image) {
                    found.is_data = true;
                    label = owner(call->param, call->image);
                }
            }
            const bool is_read = found.is_data;
            for (const Term &t : operands) found.is_data |= t.is_data, found.is_own |= t.is_own;
            const int kind = e.defined() ? int(e.node_type()) : -1;
            const bool compares = found.is_data && kind >= int(Kind::EQ) && kind <= int(Kind::GE);
            const size_t skipped = compares ? 2 : kind == int(Kind::Min) && operands[0].is_data;
            std::string index = word(kind) + label + " ", value = index;
            index += word(number);
            value += word(level > 2 ? number : (number > 0) - (number < 0));
            for (size_t n = 0; n < operands.size(); n++) {
                if (n >= skipped) index += word(operands[n].index);
                value += word(operands[n].value);
            }
            found.index = crc(index);
            if (level > 1 || (level && found.is_own)) found.value = crc(value);
            if (is_read) accesses.insert(found.index);
            return found;
        }
        std::string describe(const internal::Function &f, bool is_output, int func_level) {
            positions.emplace(f.name(), positions.size());
            reads.clear();
            const std::vector<std::string> &names = f.args();
            std::string outline, parts;
            for (char c : f.name()) if ((c | 32) >= 'a' && (c | 32) <= 'z') outline += c;
            for (const auto &type : f.output_types()) outline += " " + name_of(type);
            if (is_output) for (const auto &buffer : f.output_buffers()) parts += owner(buffer) + " ";
            const auto add = [&](const std::string &var, const std::vector<Expr> &exprs) {
                parts += word(std::find(names.begin(), names.end(), var) - names.begin());
                for (const Expr &e : exprs) parts += word(term(e).index);
            };
            for (const auto &d : f.schedule().storage_dims()) add(d.var, {d.alignment, d.bound});
            for (const auto &b : f.schedule().bounds())
                add(b.var, {b.min, b.extent, b.modulus, b.remainder});
            for (size_t n = 0; n <= f.updates().size(); n++) {
                const internal::Definition &stage = n ? f.updates()[n - 1] : f.definition();
                std::vector<std::string> all = names;
                if (n) for (const auto &rvar : stage.schedule().rvars()) all.push_back(rvar.var);
                outline += ";";
                terms.clear();
                for (uint32_t at = 0; at < all.size(); at++) {
                    terms[all[at]] = {at, at, false, false};
                    if (n && at < names.size()) continue;
                    outline += " " + std::to_string(loops.emplace(all[at], loops.size()).first->second);
                }
                accesses.clear();
                level = n || func_level > 2 ? func_level : 0;
                if (f.has_extern_definition()) break;
                parts += word(term(stage.predicate()).index);
                for (const auto &rvar : stage.schedule().rvars())
                    for (const Expr &e : {rvar.min, rvar.extent}) parts += word(term(e).index);
                for (const Expr &e : stage.args()) {
                    const Term at = term(e);
                    parts += word(at.index) + word(at.value);
                }
                const bool is_index = func_level == 1 && f.updates().empty();
                for (const Expr &e : stage.values())
                    parts += word(is_index ? term(e).index : term(e).value);
                for (uint32_t access : accesses) parts += word(access);
            }
            for (uint32_t read : reads)
                if (read + 1 < positions.size()) outline += "<" + std::to_string(read);
            return outline + " " + std::to_string(crc(parts));
        }
    } describer;
    std::vector<internal::Function> outputs;
    for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
    const auto functions = internal::build_environment(outputs);
    std::vector<Func> in_order;
    std::string descriptions, changed;
    for (const std::string &name : internal::topological_order(outputs, functions)) {
        const internal::Function &f = functions.at(name);
        const size_t at = in_order.size();
        bool is_output = false;
        for (const auto &output : outputs) is_output |= f.same_as(output);
        const bool placed = !is_output && !f.schedule().compute_level().var_name().empty();
        bool touched = !f.has_extern_definition() && f.definition().schedule().touched();
        for (const auto &update : f.updates()) touched = touched || update.schedule().touched();
        _halide_user_assert((touched ? 2 : int(placed)) == scheduled_by_hand[at])
            << __func__ << ": " << name << " is already scheduled, or its hand schedule has "
            << "changed. Apply this schedule in place of the pipeline's own, or make it again.\n";
        std::string text;
        internal::run_with_large_stack(
            [&] { text = describer.describe(f, is_output, values_relied_on[at]); });
        const uint16_t was = at < short_fingerprints.size() ? short_fingerprints[at] : 0;
        if (changed.empty() && uint16_t(Describer::crc(text)) != was) changed = name;
        descriptions += text;
        in_order.emplace_back(f);
    }
    _halide_user_assert(Describer::crc(descriptions) == fingerprint)
        << __func__ << " is stale: " << (changed.empty() ? "the pipeline" : changed)
        << " is new, or its structure, indices, bounds or constraints have changed. Make the schedule "
        << "again, or mend it by hand and set its fingerprint to " << Describer::crc(descriptions)
        << ".\n";
    std::vector<uint8_t> serialized;
    std::map<std::string, ::Halide::Parameter> parameters;
    internal::run_with_large_stack([&] { serialize_pipeline(pipeline, serialized, parameters); });
    const auto find = [&, schedule_name = __func__](const std::string &key) {
        _halide_user_assert(parameters.count(key)) << schedule_name
            << " is stale: the pipeline has no input " << key << ". Make the schedule again.\n";
        return parameters.at(key);
    };
    struct Image : OutputImageParam {
        explicit Image(const ::Halide::Parameter &p)
            : OutputImageParam(p, ::Halide::Argument::InputBuffer, Func()) {}
    };
    const auto find_image = [&](const std::string &key) { return Image(find(key)); };
    schedule(in_order, find_image);
    pipeline.invalidate_cache();
}

#endif  // equalize_SCHEDULE_H

// By this digest autoschedule knows an edited file, and keeps it: 7007894ab6026375
