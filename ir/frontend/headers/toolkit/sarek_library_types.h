// The types of the libraries that Sarek lacks. Sources that are only loaded get these for their
// headers, since kernels and the structs around them name some.
#pragma once
#include <cublas_v2.h>

typedef float cufftReal;
typedef double cufftDoubleReal;
typedef cuComplex cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;
typedef int cufftHandle;
typedef unsigned char Npp8u;
typedef signed char Npp8s;
typedef unsigned short Npp16u;
typedef short Npp16s;
typedef unsigned Npp32u;
typedef int Npp32s;
typedef float Npp32f;
typedef double Npp64f;

typedef struct cublasLtContext* cublasLtHandle_t;
typedef struct cudnnContext* cudnnHandle_t;
typedef struct cusolverDnContext* cusolverDnHandle_t;
typedef struct cusparseContext* cusparseHandle_t;
typedef struct ncclComm* ncclComm_t;
typedef enum { CUDNN_STATUS_SUCCESS } cudnnStatus_t;
typedef enum cufftResult_t { CUFFT_SUCCESS } cufftResult;
typedef enum { CUSOLVER_STATUS_SUCCESS } cusolverStatus_t;
typedef enum { CUSPARSE_STATUS_SUCCESS } cusparseStatus_t;
typedef enum { ncclSuccess } ncclResult_t;
