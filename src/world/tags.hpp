#pragma once

// Outside World::blocking() the job uses MPI_COMM_WORLD alone, because making a communicator is a blocking
// collective call that cannot be abandoned. Tags keep its users apart. MPI guarantees tags up to 32767.
namespace stallmap::world::tag {

inline constexpr int kReport = 1;
inline constexpr int kAlarm = 2;
inline constexpr int kVerdict = 3;
inline constexpr int kExitStatus = 4;
inline constexpr int kSwap = 5;
inline constexpr int kRelay = 6;
inline constexpr int kSignOfLife = 7;
inline constexpr int kTrial = 8;
inline constexpr int kRing = 10;
inline constexpr int kWire = 11;
inline constexpr int kFirstExchange = 100;
inline constexpr int kExchanges = 16000;  ///< each takes two tags, and they are reused in turn

}  // namespace stallmap::world::tag
