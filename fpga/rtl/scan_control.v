// SPDX-License-Identifier: MIT
// The registers that every search core has. A run looks at COUNT items in order, from the position
// in the core's own registers, and ends after the last, at the first hit, or soon after a STOP. The
// position plus PASSED is then the whole state. Each run has a number, so that software cannot
// mistake an earlier run's end for that of its own.
//
//   ID      read   0x4d443531 ("MD51") or 0x44495631 ("DIV1")
//   START   both   Writing a run's number starts it, and abandons any other. Use the last plus one.
//   STOP    write  Writing the run's number ends it once the pipeline has drained.
//   COUNT   both   The items of the next run
//   DONE    read   The number of the last run that ended
//   PASSED  read   The items that it passed without a hit
//   HIT     read   1 if the item after those is a hit
//
// A core's own registers are write-only, and read as zero. A run changes no register that software
// writes. A write of less than 32 bits gets SLVERR.
module scan_control #(
    parameter [31:0] CORE_ID = 0
) (
    input  wire        clock,
    input  wire        reset,
    input  wire        write,
    input  wire [11:0] write_address,
    input  wire [31:0] write_data,
    input  wire [11:0] read_address,
    output reg  [31:0] read_data,

    output reg         restart,  // go to the first item, and forget those in the pipeline
    output wire        enable,   // items may enter the pipeline
    input  wire        entered,  // one has
    input  wire        left,     // the oldest has left it
    input  wire        found     // the oldest is a hit
);
    localparam [11:0] ID = 12'h00, START = 12'h04, STOP = 12'h08, COUNT = 12'h0c,
                      DONE = 12'h10, PASSED = 12'h14, HIT = 12'h18;

    reg [31:0] run_number, count, done, passed, limit, begun;
    reg busy, stopping, hit;

    assign enable = busy && !stopping && begun != limit;

    always @(*)
        case (read_address)
            ID:      read_data = CORE_ID;
            START:   read_data = run_number;
            COUNT:   read_data = count;
            DONE:    read_data = done;
            PASSED:  read_data = passed;
            HIT:     read_data = {31'd0, hit};
            default: read_data = 0;
        endcase

    always @(posedge clock) begin
        restart <= 0;
        if (restart) begin
            busy <= 1;
            limit <= count;
            begun <= 0;
            passed <= 0;
            hit <= 0;
        end else if (busy) begin
            if (entered)
                begun <= begun + 1;
            if (left && !found)
                passed <= passed + 1;
            if (found || (!enable && passed == begun)) begin
                busy <= 0;
                hit <= found;
                done <= run_number;
            end
        end

        if (write && write_address == COUNT)
            count <= write_data;
        if (write && write_address == STOP && write_data == run_number)
            stopping <= 1;
        if (write && write_address == START) begin
            run_number <= write_data;
            restart <= 1;
            busy <= 0;
            stopping <= 0;
        end

        if (reset) begin
            restart <= 0;
            busy <= 0;
            run_number <= 0;
            count <= 0;
            done <= 0;
            passed <= 0;
            hit <= 0;
        end
    end
endmodule
