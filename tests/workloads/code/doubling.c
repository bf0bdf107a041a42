/* Works in f<P<int, int>, P<that, that>, ...>(), where each `that` is the argument before, 27 times over. */
#include "work.h"

KEEP void work(void) __asm__(
    "_Z1fI1PIiiES0_IS1_S1_ES0_IS2_S2_ES0_IS3_S3_ES0_IS4_S4_ES0_IS5_S5_ES0_IS6_S6_ES0_IS7_S7_E"
    "S0_IS8_S8_ES0_IS9_S9_ES0_ISA_SA_ES0_ISB_SB_ES0_ISC_SC_ES0_ISD_SD_ES0_ISE_SE_ES0_ISF_SF_E"
    "S0_ISG_SG_ES0_ISH_SH_ES0_ISI_SI_ES0_ISJ_SJ_ES0_ISK_SK_ES0_ISL_SL_ES0_ISM_SM_ES0_ISN_SN_E"
    "S0_ISO_SO_ES0_ISP_SP_ES0_ISQ_SQ_ES0_ISR_SR_EEvv");

void work(void) { BURN(0.25); }

int main(void) {
  work();
  NO_TAIL_CALL();
}
