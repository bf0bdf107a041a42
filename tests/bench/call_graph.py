"""Checks recorded stacks against the calls in the machine code, as objdump reads them. For x86-64."""
import bisect
import re
import sqlite3
import subprocess
from functools import cache

BLOCK_BYTES = 1 << 14
MOST_INSTRUCTIONS = 200_000
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(?:(?:bnd|notrack|repz|addr32|data16|rex\.W) +)*(\S+) *(\S*)", re.M)


@cache
def disassemble(path: str, start: int, end: int) -> list[tuple[int, str, str]]:
    text = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                                    f"--stop-address={end}", path], text=True)
    return [(int(address, 16), name, operand) for address, name, operand in INSTRUCTION.findall(text)]


@cache
def reachable(path: str, entry: int) -> list[int] | None:
    """The instructions that run in the frame of a call to `entry`. None if they include an indirect jump."""
    seen: set[int] = set()
    starts = [entry]
    while starts and len(seen) < MOST_INSTRUCTIONS:
        start = starts.pop()
        if start in seen:
            continue
        block = disassemble(path, start, start + BLOCK_BYTES)
        inside = {address: index for index, (address, _, _) in enumerate(block[:-4])}
        ways = [0]
        while ways:
            for address, name, operand in block[ways.pop():]:
                if address in seen:
                    break
                if address not in inside:
                    starts += [address] if address != start else []
                    break
                seen.add(address)
                if name.startswith("j"):
                    if operand.startswith("*"):
                        return None
                    target = int(operand, 16)
                    if target in inside:
                        ways.append(inside[target])
                    else:
                        starts.append(target)
                if name in ("jmp", "ret", "ud2", "hlt"):
                    break
    return sorted(seen)


@cache
def judge_call(caller_path: str, last_byte: int, callee_path: str, callee_address: int) -> str:
    """`right` or `wrong` for a direct call that stays in its file, and otherwise `indirect`."""
    call = disassemble(caller_path, last_byte - 4, last_byte + 1)
    if len(call) != 1 or call[0][1] != "call" or call[0][2].startswith("*"):
        return "indirect"
    instructions = reachable(caller_path, int(call[0][2], 16))
    if instructions is None:
        return "indirect"
    before = instructions[bisect.bisect_right(instructions, callee_address) - 1]
    return "right" if callee_path == caller_path and 0 <= callee_address - before < 15 else "wrong"


def wrong_share(result: str) -> float:
    """The share of the samples whose stack has a call that the code does not make."""
    database = sqlite3.connect(f"{result}/index.sqlite")
    frames = {row[0]: row[1:] for row in database.execute("""
        SELECT stacks.id, parent, path, address FROM stacks JOIN locations ON locations.id = location
        JOIN modules ON modules.id = module WHERE kind = 'elf' AND path LIKE '/%'""")}
    wrong = total = 0
    for stack, samples in database.execute("SELECT stack, samples FROM stack_totals"):
        total += samples
        while stack in frames and frames[stack][0] in frames:
            parent, path, address = frames[stack]
            if judge_call(*frames[parent][1:], path, address) == "wrong":
                wrong += samples
                break
            stack = parent
    return wrong / total
