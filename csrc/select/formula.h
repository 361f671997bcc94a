// Runs the arithmetic of one box on rows of elements.
#pragma once

#include "select/chains.h"

namespace restride {

class Formula {
  public:
    Formula(std::vector<Argument>, const std::vector<Instruction>&, const Kernels&);

    Index scratch_bytes() const;
    Index passes() const;  // over each element, at the least

    struct Setting;

    // One thread's use of the formula.
    class Run {
      public:
        Run(const Formula&, char* memory);

        // Computes `count` elements, at least two units. Each operand is given by its first.
        void row(char* to, const char* const* operands, Index count, bool stream, PrefetchQueue&);
        // Computes a grid of units, with an even number of rows and at most kMaxColumns columns. To
        // stream, the units must be aligned.
        void grid(Slot to, const Slot* operands, Index rows, Index columns, bool stream,
                  PrefetchQueue&);

        bool doubtful = false;  // as Arithmetic::run returns

      private:
        const Setting& setting_for(const Slot* operands);
        Setting& add_setting();
        void set_uniforms(Setting&, const Slot* operands);
        void make_table(Setting&);
        bool run_chains(Slot to, const Slot* operands, Index rows, Index columns, bool quick,
                        bool stream, PrefetchQueue&);

        const Formula& formula_;
        char* between_;   // the memory of the slots that are not uniform
        char* edge_;      // the block at either end of a row that is streamed
        char* settings_;  // `setting_count_` of them so far
        Index setting_count_ = 0;
        Slot* slots_ = nullptr;  // of the setting in use
    };

  private:
    const Kernels& kernels_;
    const Arithmetic& arithmetic_;
    std::vector<Argument> operands_;
    Chains chains_;
    Index width_;
    std::vector<int> uniform_operands_, varying_operands_;
    std::vector<int> between_;    // the slots that carry rows from one chain to another
    std::vector<Index> offsets_;  // of each slot: in its setting if it is uniform
    Index between_bytes_ = 0, setting_bytes_;
    int tabled_ = -1;  // the only varying operand, if it has 8 bits and a table may save time
};

}  // namespace restride
